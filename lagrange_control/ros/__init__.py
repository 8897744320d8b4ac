"""The nodes: messages in, messages out, no control logic."""
