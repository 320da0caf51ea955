"""The steps of `repair` around its methods: the splits, the search's figures, and the judgment of what is saved."""
