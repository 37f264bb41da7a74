"""The ray.io types, their validation, and the CRDs generated from them."""
