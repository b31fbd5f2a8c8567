"""Tables that shrink, spill and sort rows, in mappers and reducers alike."""
