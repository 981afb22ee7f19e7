"""Results as people read them: terminal, HTML, LaTeX, spreadsheets and plots."""
