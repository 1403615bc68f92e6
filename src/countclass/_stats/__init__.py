"""Statistics of counts: size factors, screening, dispersion, excess zeros and likelihoods."""
