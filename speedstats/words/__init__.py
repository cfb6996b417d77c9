"""All that is said to a person: quantities, names, sentences and escaping."""
