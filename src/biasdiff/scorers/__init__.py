"""What is read from a written reply, for every benchmark that compares how people are treated."""
