"""CivicEmbed's encoders, as its paper describes them."""
