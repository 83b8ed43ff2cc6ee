"""What two packs share, since no pack imports another."""
