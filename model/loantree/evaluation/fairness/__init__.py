"""Fair-lending screens: who is approved, why the rates differ, and whether they need to."""
