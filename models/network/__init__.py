"""Windows to features: the CvCNNs, the physical measures, and the engines that run them."""
