"""The strongest identification pipeline: patches under a learned metric, aligned, and judged against a cohort."""
