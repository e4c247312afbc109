"""The only code that imports Great Expectations: custom expectations, validation and Data Docs."""
