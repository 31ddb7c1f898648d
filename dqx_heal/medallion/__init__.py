"""The pipeline that fills a quarantine: Bronze, Silver, the quality gate and Gold."""
