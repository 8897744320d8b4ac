"""Force control: pressing, guarded moves, and the force–torque sensor."""
