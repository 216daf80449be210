"""A file a framework. Each says where its agents begin and end, where its tools run, and how it hands off."""
