"""Oracle packs: reading one, running its code in isolation, and expanding its templates."""
