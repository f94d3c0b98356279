"""From what people write to numbers, categories and blanks, through one parser."""
