"""How well a configuration and a model do on recorded logs."""
