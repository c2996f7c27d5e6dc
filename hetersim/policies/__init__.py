"""Who is selected, at how many bits, and with what deadline."""
