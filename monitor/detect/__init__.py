"""The two detection stages and their parts. No I/O."""
