"""All the speed machinery: the factory's models side by side, with many steps in one XLA loop."""
