"""What the Regions page does: taking uploads, starting builds, and listing and deleting atlases."""
