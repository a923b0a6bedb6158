site_name: tukang
strict: true
use_directory_urls: false  # So the site opens from disk.
hooks: [docs/site.py]  # It also makes the navigation, from docs/index.md.
exclude_docs: |
  /site.py
  __pycache__/

theme:
  name: readthedocs
  highlightjs: false  # It would come from another host.

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc:
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # As in the repository.

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_root_full_path: true
            show_root_members_full_path: false
            show_signature_annotations: true
            show_source: false
            separate_signature: true
