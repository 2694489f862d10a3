"""What a group's carriers have in common: how to recognise it, put it on and take it off."""
