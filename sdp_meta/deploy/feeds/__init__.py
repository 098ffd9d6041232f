"""From a sample file to a new entry of an onboarding file."""
