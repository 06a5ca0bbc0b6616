"""The floor: units are rooms, and seats are desks."""
