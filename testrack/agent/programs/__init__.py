"""The programs and Vulkan drivers that Testrack needs: finding them, getting them and checking them."""
