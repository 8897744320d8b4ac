"""Auto-tuning: probe each joint, fit its drive, and choose gains with known margins."""
