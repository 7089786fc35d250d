# dkms builds only where this file exists.
