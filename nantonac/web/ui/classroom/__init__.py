"""The teacher's views of a room: the launcher, the deck of slides and its rendering."""
