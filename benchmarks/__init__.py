"""Speed, memory and score measurements. Run them on an otherwise idle machine."""
