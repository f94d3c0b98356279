"""The lender's policy: what it may say, how it is read, and how it is checked."""
