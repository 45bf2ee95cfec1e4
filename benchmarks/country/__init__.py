"""Switzerland with four features, each measure beside its baseline."""
