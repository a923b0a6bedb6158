"""`CodeMode`: the model writes Python that calls tools."""
