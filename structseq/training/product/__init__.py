"""Training a chain times experts, exactly or by contrastive divergence."""
