"""The RayService controller."""
