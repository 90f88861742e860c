# The built-in data sets. Select one with `dataset: {builtin: NAME}`.
# Each entry is an ordinary `dataset:` value; docs/datasets.md has the keys, licences and credits.

kws_synthetic:
  name: kws_synthetic (synthetic speech)
  path: resources/bundled/kws_test.npz
  classes: &kws_classes [down, go, left, "no", "off", "on", right, stop, up, "yes", silence, unknown]
  metric: top1

kws_clips:
  name: kws_clips (synthetic speech)
  path: resources/bundled/clips
  classes: *kws_classes
  metric: top1

kws01:
  url: https://github.com/eembc/energyrunner/raw/cf7c2f2634608a7c0ea7458ab7cb3379f2863424/datasets/kws01/
  sha256: 42beb3a7891c73d32791affcfbc24c5d6e7f838ce08fc60c17a546f2eeb2501c
  length: 1000
  dtype: int8
  classes: *kws_classes
  metric: top1
  target: 0.90

# A few samples each, too few for a target. The file names give the labels.

vww_samples:
  files:
    - url: https://github.com/tlc-pack/web-data/raw/0b6c0a58081cb0759c9dabd2851cf04a4e3516fc/testdata/microTVM/data/visual_wake_word_int8_1.npy
      sha256: 3f3177400f343c600d76f5088550c105d6bee815bb712a1bfef999b047c3b13c
      label: 1
    - url: https://github.com/tlc-pack/web-data/raw/0b6c0a58081cb0759c9dabd2851cf04a4e3516fc/testdata/microTVM/data/vww_sample_not_person.jpg
      sha256: 90e262d64ceb817a4a293e685e7a8081c48228f927f7219ab2a2993552835d47
      label: 0
    - url: https://github.com/tlc-pack/web-data/raw/0b6c0a58081cb0759c9dabd2851cf04a4e3516fc/testdata/microTVM/data/vww_sample_person.jpg
      sha256: 91bbc4c0bed20845ffc8c0d674be9b2181a47174a9b57342461ee7ec245cc47a
      label: 1
  resize: bilinear
  uint8_to_int8: true
  classes: &vww_classes [no_person, person]
  metric: top1

ic_samples:
  files:
    - url: https://github.com/tlc-pack/web-data/raw/0b6c0a58081cb0759c9dabd2851cf04a4e3516fc/testdata/microTVM/data/image_classification_int8_0.npy
      sha256: 5ad0992c15b7f80921b6ab60ebf856edd3315180561baa10252bd381ec120f3f
      label: 0
    - url: https://github.com/tlc-pack/web-data/raw/0b6c0a58081cb0759c9dabd2851cf04a4e3516fc/testdata/microTVM/data/testdata_image_classification_fp32_8.npy
      sha256: 23a7e09ad9c0ba20f2fba0d0cfde13796805b1d86759edfe0f744bea21cab7ea
      label: 8
  classes: &ic_classes [airplane, automobile, bird, cat, deer, dog, frog, horse, ship, truck]
  metric: top1

ad_samples:
  files:
    - url: https://github.com/tlc-pack/web-data/raw/0b6c0a58081cb0759c9dabd2851cf04a4e3516fc/testdata/microTVM/data/anomaly_detection_normal_id_01.npy
      sha256: 2809c91dcf623202ea2802595a369fa932516536fcf9c246aa0220df3bc57af3
      label: 0
  classes: &ad_classes [normal, anomaly]
  metric: mse

# MLPerf Tiny's full evaluation sets, built from large downloads. No benchmark uses them unasked.

ic01:
  url: https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz
  md5: c58f30108f718f92721af3b95e74349a
  recipe: cifar10
  sample_list:
    url: https://github.com/mlcommons/tiny/raw/1afd2c9820f795965a6134facd0b4dfae41ef23f/benchmark/evaluation/datasets/ic01/y_labels.csv
    sha256: 79e1f19ad731f046983a1a4480bda6369df26c5acee47505a860f164fb58ccd4
  uint8_to_int8: true
  classes: *ic_classes
  metric: top1
  target: 0.85

vww01:
  url: http://images.cocodataset.org/zips/val2017.zip
  sha256: 4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05
  length: 1000
  recipe: coco
  sample_list:
    url: https://github.com/mlcommons/tiny/raw/1afd2c9820f795965a6134facd0b4dfae41ef23f/benchmark/evaluation/datasets/vww01/y_labels.csv
    sha256: 3697ca57c48b23b21602ae9bdb32b1925407a1d41d79167cdfb365054cb9c33d
  uint8_to_int8: true
  classes: *vww_classes
  metric: top1
  target: 0.80

ad01:
  url: https://zenodo.org/record/3678171/files/dev_data_ToyCar.zip
  md5: 4dec75ca8d9f666aa9e4c1894a740501
  recipe: dcase
  sample_list:
    url: https://github.com/mlcommons/tiny/raw/1afd2c9820f795965a6134facd0b4dfae41ef23f/benchmark/evaluation/datasets/ad01/y_labels.csv
    sha256: 4ecd91868e197ee0a6739d4bd7abde73eac2fa31e9a88d6bc6aedefa136ff2a4
  classes: *ad_classes
  metric: auc
  target: 0.85
