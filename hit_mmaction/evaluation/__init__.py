"""Frame mAP and video mAP under the benchmarks' protocols."""
