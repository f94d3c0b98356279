"""From files and single values to typed columns, through one parser."""
