"""Named data sets, and readers for the folders and manifests that users keep."""
