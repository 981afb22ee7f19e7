"""Tables for a paper. Each is described once, as a `JournalTable`, and every format draws that description."""
