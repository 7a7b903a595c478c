"""The VAE-WGAN paper, on simulated shorts of its 12 kW motor."""
