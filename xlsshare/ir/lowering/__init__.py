"""The conversions between forms of an entity that the proof trusts."""
