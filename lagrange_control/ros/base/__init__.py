"""What every node needs: its process, parameters, robot and quality of service."""
