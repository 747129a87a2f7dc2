"""Transport: the topics, the Kafka client, and the two runners that drive the pipeline."""
