// Links within the page.
