"""Each family proposes groups of one kind. None of them decides what is a finding."""
