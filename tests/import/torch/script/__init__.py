"""As a package, so that its modules' names lack `import`, which TorchScript cannot read back."""
