"""The GFRF and CNN paper: its spectra, its network, its rivals, and the task under noise."""
