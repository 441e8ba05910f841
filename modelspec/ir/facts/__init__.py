"""What can be told about parts of a model without any draws. Each fact is worked out here, once."""
