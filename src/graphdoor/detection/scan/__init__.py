"""Finding an unknown backdoor: propose groups of nodes cheaply, then confirm each by training."""
