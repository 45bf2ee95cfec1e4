"""The pages Encoders, Pooling benchmark and Backbone benchmark."""
