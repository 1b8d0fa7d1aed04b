"""The barrier filter: learns which message suits each patient, and when to rest them."""
