gitlabUrl: https://gitlab.example.com/
concurrent: 1
