"""From files and frames to a sample: tables, joins, people, tasks and weights."""
