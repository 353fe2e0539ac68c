"""The spherical operators, and the blocks that several networks share."""
