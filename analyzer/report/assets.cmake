# Files that the reports embed.
