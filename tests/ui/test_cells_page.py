def test_the_sample_is_labelled_as_synthetic(open_page):
    assert any("sample is synthetic" in caption.value for caption in open_page("Cells").caption)
